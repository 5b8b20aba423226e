// The addresses of each lane's accesses differ by amounts that all lanes share.
struct Sizes {
  int planes, pitch;
};

extern "C" __attribute__((global)) void planes(float *out, const float *in, Sizes sizes) {
  unsigned block = __nvvm_read_ptx_sreg_ctaid_x(), threads = __nvvm_read_ptx_sreg_ntid_x();
  unsigned i = block * threads + __nvvm_read_ptx_sreg_tid_x(), plane = threads * __nvvm_read_ptx_sreg_nctaid_x();
  float sum = in[i];
#if PLANES > 1
  sum += in[i + plane] + in[i + __builtin_elementwise_min(sizes.planes, 8) * plane] + in[i + sizes.pitch];
  out[i + plane] = sum;
#endif
  out[i] = sum;
}
