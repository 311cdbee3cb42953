// Adds up 1 to 1000 with Thrust: on the GPU if there is one, else on the host.
#include <cstdio>
#include <thrust/execution_policy.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/reduce.h>

int main()
{
	std::printf("built by nvcc %d.%d.%d\n", __CUDACC_VER_MAJOR__, __CUDACC_VER_MINOR__,
		    __CUDACC_VER_BUILD__);

	int gpus = 0;
	bool on_gpu = cudaGetDeviceCount(&gpus) == cudaSuccess && gpus > 0;
	thrust::counting_iterator<int> first(1);
	int sum = on_gpu ? thrust::reduce(thrust::device, first, first + 1000)
			 : thrust::reduce(thrust::host, first, first + 1000);
	std::printf("the sum is %d, on the %s\n", sum, on_gpu ? "GPU" : "host");
	return sum != 500500;
}
