#include <ATen/ATen.h>
#include <iostream>

extern "C" float total(const float *values, int count);
void fill_on_gpu(float *values, int count, float value);

int main()
{
	at::Tensor values = at::full({6}, 7.0f);
	if (at::hasCUDA()) {
		at::Tensor on_gpu = at::empty({6}, at::kCUDA);
		fill_on_gpu(on_gpu.data_ptr<float>(), 6, 7);
		values = on_gpu.cpu();
	}
	std::cout << "the sum is " << total(values.data_ptr<float>(), 6) << '\n';
}
