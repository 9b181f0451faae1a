#include <sstream>
#include <string>

#include "scale_kernel.h"
#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"

using namespace tensorflow;

// The factor is a string, which crosses the library's border and so shows that the ABIs agree.
REGISTER_OP("Scale").Attr("factor: string").Input("x: float").Output("y: float").SetShapeFn(shape_inference::UnchangedShape);

template <bool kOnGpu>
class ScaleOp : public OpKernel {
 public:
  explicit ScaleOp(OpKernelConstruction* context) : OpKernel(context) {
    std::string text;
    OP_REQUIRES_OK(context, context->GetAttr("factor", &text));
    OP_REQUIRES(context, text.empty() || std::istringstream(text) >> factor_, errors::InvalidArgument("not a number: ", text));
  }

  void Compute(OpKernelContext* context) override {
    Tensor* output = nullptr;
    OP_REQUIRES_OK(context, context->allocate_output(0, context->input(0).shape(), &output));
    auto in = context->input(0).flat<float>();
    auto out = output->flat<float>();
    if (!kOnGpu) {
      out = in * factor_;
      return;
    }
#if GOOGLE_CUDA
    const char* failure = ScaleOnGpu(context->eigen_gpu_device(), in.data(), factor_, in.size(), out.data());
    OP_REQUIRES(context, failure == nullptr, errors::Internal(failure));
#endif
  }

 private:
  float factor_ = 1;
};

REGISTER_KERNEL_BUILDER(Name("Scale").Device(DEVICE_CPU), ScaleOp<false>);
#if GOOGLE_CUDA
REGISTER_KERNEL_BUILDER(Name("Scale").Device(DEVICE_GPU), ScaleOp<true>);
#endif
