// Compiled twice, with different -D.
static __global__ void fill(int *value)
{
	*value = VARIANT;
}

int NAME()
{
	void (*volatile kernel)(int *) = fill;
	return kernel ? VARIANT : 0;
}
