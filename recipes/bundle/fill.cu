__global__ void count_up(long long *numbers)
{
	numbers[threadIdx.x] = threadIdx.x + 1;
}

void fill(long long *numbers, int count)
{
	count_up<<<1, count>>>(numbers);
}
