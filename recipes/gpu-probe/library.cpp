#ifdef __CUDACC__
__global__ void increment(int *value)
{
	++*value;
}
#endif

extern "C" int library_version()
{
	return 1;
}
