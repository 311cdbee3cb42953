// y = a * x + y on the GPU. With no GPU it still says which nvcc built it.
#include <cstdlib>
#include <iostream>
#include <vector>

__global__ void saxpy(int n, float a, const float *x, float *y)
{
	int i = blockIdx.x * blockDim.x + threadIdx.x;
	if (i < n)
		y[i] = a * x[i] + y[i];
}

static void check(cudaError_t status)
{
	if (status != cudaSuccess) {
		std::cerr << "saxpy: " << cudaGetErrorString(status) << '\n';
		std::exit(1);
	}
}

static float *upload(const std::vector<float> &values)
{
	float *copy = nullptr;
	check(cudaMalloc(&copy, values.size() * sizeof(float)));
	check(cudaMemcpy(copy, values.data(), values.size() * sizeof(float), cudaMemcpyDefault));
	return copy;
}

int main()
{
	std::cout << "built by nvcc " << __CUDACC_VER_MAJOR__ << '.' << __CUDACC_VER_MINOR__ << '.'
		  << __CUDACC_VER_BUILD__ << '\n';
	int gpus = 0;
	if (cudaGetDeviceCount(&gpus) != cudaSuccess || gpus == 0) {
		std::cout << "no usable GPU here, so the kernel was not run\n";
		return 0;
	}

	const int n = 1 << 20;
	std::vector<float> x(n, 1), y(n, 2);
	float *result = upload(y);
	saxpy<<<n / 256, 256>>>(n, 3, upload(x), result);
	check(cudaGetLastError());
	check(cudaMemcpy(y.data(), result, n * sizeof(float), cudaMemcpyDefault));
	bool right = y == std::vector<float>(n, 5);
	std::cout << "3 * 1 + 2 = " << y[0]
		  << (right ? ", in every element\n" : ", but not everywhere\n");
	return !right;
}
