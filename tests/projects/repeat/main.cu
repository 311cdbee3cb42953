// Holds one of each thing that makes plain nvcc write other bytes each time.
#include <cstdio>

__device__ int shared_function(int value);
int from_one(), from_two();
const char *generated_name();

namespace
{
__global__ void hidden_kernel(int *value)
{
	*value = shared_function(*value);
}
} // namespace

template <typename Function> __global__ void apply(Function function, int *value)
{
	*value = function(*value);
}

int main(int argc, char **)
{
	if (argc > 5) {
		hidden_kernel<<<1, 1>>>(nullptr);
		apply<<<1, 1>>>([argc] __device__(int value) { return value + argc; }, nullptr);
	}
	std::printf("%s %s %d %d %s\n", __DATE__, __TIME__, from_one(), from_two(), generated_name());
}
