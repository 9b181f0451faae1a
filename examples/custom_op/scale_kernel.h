#pragma once

namespace Eigen {
struct GpuDevice;
}

// Queues out[i] = in[i] * factor on the device's stream. Returns an error's text, or null.
const char* ScaleOnGpu(const Eigen::GpuDevice& device, const float* in, float factor, long count, float* out);
