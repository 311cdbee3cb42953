#include <cstdint>

static __global__ void twice(float *values, int64_t count)
{
	int64_t i = blockIdx.x * int64_t(blockDim.x) + threadIdx.x;
	if (i < count)
		values[i] *= 2;
}

void launch_twice(float *values, int64_t count, cudaStream_t stream)
{
	twice<<<(count + 255) / 256, 256, 0, stream>>>(values, count);
}
