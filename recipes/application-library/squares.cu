#include "squares.h"

#include <cstdio>

#include <cublas_v2.h>

static __global__ void square(float *values, int count)
{
	int i = blockIdx.x * blockDim.x + threadIdx.x;
	if (i < count)
		values[i] *= values[i];
}

const char *squares_about()
{
	static const int archs[] = {__CUDA_ARCH_LIST__};
	static char text[64];
	std::snprintf(text, sizeof(text), "built by nvcc %d.%d for sm_%d", __CUDACC_VER_MAJOR__,
		      __CUDACC_VER_MINOR__, archs[0] / 10);
	return text;
}

static const char *sum_on_device(const float *values, int count, float *sum)
{
	cublasHandle_t handle;
	cublasStatus_t status = cublasCreate(&handle);
	if (status != CUBLAS_STATUS_SUCCESS)
		return cublasGetStatusString(status);
	status = cublasSasum(handle, count, values, 1, sum);
	cublasDestroy(handle);
	return status == CUBLAS_STATUS_SUCCESS ? nullptr : cublasGetStatusString(status);
}

const char *squares_sum(const float *values, int count, float *sum)
{
	float *copy = nullptr;
	cudaError_t status = cudaMalloc(&copy, count * sizeof(float));
	if (status == cudaSuccess)
		status = cudaMemcpy(copy, values, count * sizeof(float), cudaMemcpyHostToDevice);
	if (status == cudaSuccess) {
		square<<<(count + 255) / 256, 256>>>(copy, count);
		status = cudaGetLastError();
	}
	const char *error = status == cudaSuccess ? sum_on_device(copy, count, sum)
						  : cudaGetErrorString(status);
	cudaFree(copy);
	return error;
}
