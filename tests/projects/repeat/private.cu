// No external symbol: nvcc then names things after its process id.
namespace
{
__device__ int counter;
__global__ void count()
{
	counter += VARIANT;
}
struct Registered {
	Registered()
	{
		void (*volatile kernel)() = count;
		(void)kernel;
	}
} registered;
} // namespace
