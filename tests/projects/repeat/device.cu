__device__ int shared_function(int value)
{
	return 3 * value;
}
