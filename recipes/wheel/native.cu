#include <Python.h>

#include <sstream>
#include <stdexcept>

static __global__ void kernel(float a, float x, float *y)
{
	*y += a * x;
}

static void check(cudaError_t status)
{
	if (status != cudaSuccess)
		throw std::runtime_error(cudaGetErrorString(status));
}

static PyObject *saxpy(PyObject *, PyObject *arguments)
{
	float a, x, y, *copy = nullptr;
	if (!PyArg_ParseTuple(arguments, "fff", &a, &x, &y))
		return nullptr;
	try {
		check(cudaMalloc(&copy, sizeof(y)));
		check(cudaMemcpy(copy, &y, sizeof(y), cudaMemcpyDefault));
		kernel<<<1, 1>>>(a, x, copy);
		check(cudaGetLastError());
		check(cudaMemcpy(&y, copy, sizeof(y), cudaMemcpyDefault));
	} catch (const std::exception &error) {
		PyErr_SetString(PyExc_RuntimeError, error.what());
	}
	cudaFree(copy);
	return PyErr_Occurred() ? nullptr : PyFloat_FromDouble(y);
}

static PyObject *nvcc_version(PyObject *, PyObject *)
{
	std::ostringstream text;
	text << __CUDACC_VER_MAJOR__ << '.' << __CUDACC_VER_MINOR__;
	return PyUnicode_FromString(text.str().c_str());
}

static PyMethodDef functions[] = {{"saxpy", saxpy, METH_VARARGS, nullptr},
				  {"nvcc_version", nvcc_version, METH_NOARGS, nullptr},
				  {}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_native", nullptr, 0, functions};

PyMODINIT_FUNC PyInit__native()
{
	return PyModule_Create(&module);
}
