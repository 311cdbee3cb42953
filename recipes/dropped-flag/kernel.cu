__global__ void kernel(int *value)
{
	*value = 1;
}
