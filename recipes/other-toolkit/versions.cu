#include <cstdio>
#include <cudnn.h>

__global__ void nothing()
{
}

int main()
{
	std::printf("CUDA %d.%d, cuDNN %zu\n", __CUDACC_VER_MAJOR__, __CUDACC_VER_MINOR__,
		    cudnnGetVersion() / 10000);
}
