#include <cstdio>
#include <dlfcn.h>

int main()
{
	void *driver = dlopen("libcuda.so.1", RTLD_NOW);
	auto start = driver ? (int (*)(unsigned))dlsym(driver, "cuInit") : nullptr;
	bool found = start && start(0) == 0;
	std::printf("probe, compiled by gcc %d: %s\n", __GNUC__, found ? "a GPU" : "no GPU");
	return !found;
}
