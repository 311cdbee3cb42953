// Sums the squares of 1 to 1000. One kernel is compiled by nvcc, and the other by NVRTC as it runs.
#include <cuda.h>
#include <cuda_runtime.h>
#include <fmt/format.h>
#include <nvrtc.h>

#include <cstdlib>
#include <numeric>
#include <string>
#include <vector>

void fill(long long *numbers, int count);

static const char source[] =
	"extern \"C\" __global__ void square(long long *n) { n[threadIdx.x] *= n[threadIdx.x]; }";

static void check(int status, const char *what)
{
	if (!status)
		return;
	fmt::print(stderr, "cannot {}: error {}\n", what, status);
	std::exit(1);
}

static std::vector<char> compile(int arch)
{
	const std::string option = fmt::format("-arch=sm_{}", arch);
	const char *options[] = {option.c_str()};
	nvrtcProgram program;
	size_t size;
	check(nvrtcCreateProgram(&program, source, "square.cu", 0, nullptr, nullptr), "start NVRTC");
	check(nvrtcCompileProgram(program, 1, options), "compile");
	check(nvrtcGetCUBINSize(program, &size), "get the code");
	std::vector<char> code(size);
	check(nvrtcGetCUBIN(program, code.data()), "get the code");

	int major, minor;
	nvrtcVersion(&major, &minor);
	fmt::print("NVRTC {}.{} compiled for sm_{}\n", major, minor, arch);
	return code;
}

// The program is not linked to the driver, so that it starts on a machine that has none.
template <typename Function> static Function *from_driver(const char *name)
{
	void *function;
	check(cudaGetDriverEntryPoint(name, &function, cudaEnableDefault), "reach the driver");
	return reinterpret_cast<Function *>(function);
}
#define DRIVER(name) from_driver<decltype(name)>(#name)

int main(int argc, char **argv)
{
	if (argc > 1 && std::string(argv[1]) == "--compile-only") {
		compile(90);
		return 0;
	}
	int major, minor;
	check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0), "find a GPU");
	check(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, 0), "find a GPU");
	const std::vector<char> code = compile(10 * major + minor);

	const int count = 1000;
	long long *numbers;
	check(cudaMallocManaged(&numbers, count * sizeof(*numbers)), "allocate");
	fill(numbers, count);
	check(cudaGetLastError(), "launch nvcc's kernel");

	CUmodule module;
	CUfunction square;
	void *arguments[] = {&numbers};
	check(DRIVER(cuModuleLoadData)(&module, code.data()), "load the code");
	check(DRIVER(cuModuleGetFunction)(&square, module, "square"), "find the kernel");
	check(DRIVER(cuLaunchKernel)(square, 1, 1, 1, count, 1, 1, 0, nullptr, arguments, nullptr),
	      "launch NVRTC's kernel");
	check(cudaDeviceSynchronize(), "run the kernels");

	const long long sum = std::accumulate(numbers, numbers + count, 0LL);
	fmt::print("the squares of 1 to {} add up to {}\n", count, sum);
	return sum != 333833500;
}
