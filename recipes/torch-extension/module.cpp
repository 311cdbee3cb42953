#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAGuard.h>
#include <torch/extension.h>

void launch_twice(float *values, int64_t count, cudaStream_t stream);

static torch::Tensor twice(const torch::Tensor &input)
{
	TORCH_CHECK(input.scalar_type() == torch::kFloat, "twice takes floats, not ", input.scalar_type());
	if (input.numel() == 0)
		throw std::invalid_argument("twice takes at least one number");
	if (!input.is_cuda())
		return input * 2;

	const c10::cuda::CUDAGuard guard(input.device());
	torch::Tensor result = input.clone(torch::MemoryFormat::Contiguous);
	launch_twice(result.data_ptr<float>(), result.numel(), at::cuda::getCurrentCUDAStream());
	C10_CUDA_KERNEL_LAUNCH_CHECK();
	return result;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module)
{
	module.def("twice", twice);
}
