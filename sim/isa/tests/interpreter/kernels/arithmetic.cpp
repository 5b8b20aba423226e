// Arithmetic on every type, built both for the device and for the host, whose results are the expected ones.
// Each work-item has a record: eight words of input, then its results.

using u32 = unsigned;
using u64 = unsigned long long;
using i64 = long long;
template <class T, int N> using vector = T __attribute__((ext_vector_type(N)));

struct Record {
  u32 *words;
  int used = 8;

  template <class T> T in(int index) const {
    T value;
    __builtin_memcpy(&value, words + 2 * index, sizeof value);
    return value;
  }
  template <class T> void put(T value) {
    __builtin_memcpy(words + used, &value, sizeof value);
    used += (sizeof value + 3) / 4;
  }
  // NaNs have no one encoding.
  template <class T> void put_float(T value) { put(value != value ? T(42) : value); }
};

template <class T> static void bitwise(Record &r) {
  T a = r.in<T>(0), b = r.in<T>(1), c = r.in<T>(2);
  r.put<T>(a + b), r.put<T>(a - b), r.put<T>(a * b), r.put<T>(a * b + c), r.put<T>(a + b + c), r.put<T>(-a);
  r.put<T>((a & b) | (~a & c)), r.put<T>(a ^ b ^ c), r.put<T>(a << (b & T(7))), r.put<T>(a >> (b & T(7))), r.put<T>((a >> T(3)) & T(15));
  r.put<T>(a < b ? b : c), r.put<T>(a == T(0) ? b : c), r.put<T>(a >= c ? a : b);
  r.put(__builtin_elementwise_min(a, b)), r.put(__builtin_elementwise_max(__builtin_elementwise_min(a, b), c));
  r.put(__builtin_elementwise_add_sat(a, b)), r.put(__builtin_elementwise_sub_sat(a, b));
  r.put(__builtin_elementwise_popcount(a)), r.put(__builtin_elementwise_bitreverse(a)), r.put(__builtin_elementwise_fshr(a, b, c));
}

template <class T> static void integer(Record &r) {
  bitwise<T>(r);
  T a = r.in<T>(0), b = r.in<T>(1), result;
  T divisor = b == 0 || b == T(-1) ? 3 : b;
  r.put<T>(a / divisor), r.put<T>(a % divisor), r.put<T>(a / 7), r.put<T>(a % 100);
  r.put<T>(a << (b & (8 * sizeof(T) - 1))), r.put<T>(a >> (b & (8 * sizeof(T) - 1)));
  r.put(__builtin_add_overflow(a, b, &result)), r.put(__builtin_sub_overflow(a, b, &result));
  // For AMDGPU, LLVM 23 and 24 check a narrower product as if it had 32 bits.
  if (__clang_major__ < 23 || sizeof(T) >= 4)
    r.put(__builtin_mul_overflow(a, b, &result));
  r.put(__builtin_clzg(u64(a), 64)), r.put(__builtin_ctzg(u32(a), 32)), r.put(__builtin_bswap32(a));
  r.put(float(a)), r.put(double(a));
}

template <class T> static void floating(Record &r) {
  T a = r.in<T>(0), b = r.in<T>(1), c = r.in<T>(2);
  r.put_float<T>(a + b), r.put_float<T>(a - b), r.put_float<T>(-a * __builtin_elementwise_abs(b)), r.put_float<T>(a / b), r.put_float<T>(1 / a);
  r.put_float(__builtin_elementwise_floor(a)), r.put_float(__builtin_elementwise_ceil(a)), r.put_float(__builtin_elementwise_trunc(a));
  r.put_float(__builtin_elementwise_rint(a)), r.put_float(__builtin_elementwise_copysign(a, b));
  r.put_float(float(a)), r.put_float(double(a));
  r.put((a < b) | (a <= b) << 1 | (a == b) << 2 | (a != c) << 3 | !(a > c) << 4 | __builtin_islessgreater(b, c) << 5);
  r.put(__builtin_isnormal(a) | !!__builtin_isinf(a) << 1 | __builtin_issubnormal(a) << 2 | __builtin_isfinite(b) << 3);
  r.put(a > -1e4f && a < 1e4f ? int(a) : 0), r.put(a > -1e18f && a < 1e18f ? i64(a) : 0), r.put(a >= 0 && a < 4e9f ? u32(a) : 0);
}

template <class T> static void pairs(Record &r) {
  using V = vector<T, 2>;
  V a = r.in<V>(0), b = r.in<V>(1);
  V results[] = {a + b, a * b.yx, -a - V(b.x), a * V(2), a + V{1, 0}, a * V{0, 1}};
  for (V result : results)
    r.put_float<T>(result.x), r.put_float<T>(result.y);
}

static void powers(Record &r) {
  float f = r.in<float>(0);
  double d = r.in<double>(0);
  int by = r.in<signed char>(1), exponent;
  r.put_float(__builtin_fmaf(f, r.in<float>(1), r.in<float>(2))), r.put_float(__builtin_fma(d, r.in<double>(1), r.in<double>(2)));
  r.put_float(__builtin_sqrtf(f)), r.put_float(__builtin_sqrt(d)), r.put_float(__builtin_ldexpf(f, by)), r.put_float(__builtin_ldexp(d, by * 9));
  r.put_float(__builtin_frexpf(f, &exponent)), r.put(__builtin_isfinite(f) ? exponent : 0);
  r.put_float(__builtin_frexp(d, &exponent)), r.put(__builtin_isfinite(d) ? exponent : 0);
  r.put_float(_Float16(f));
}

extern "C" __attribute__((always_inline, flatten)) void evaluate(u32 *words) {
  Record r{words};
  integer<signed char>(r), integer<unsigned char>(r), integer<short>(r), integer<unsigned short>(r);
  integer<int>(r), integer<u32>(r), integer<i64>(r), integer<u64>(r);
  bitwise<vector<short, 2>>(r), bitwise<vector<unsigned short, 4>>(r), bitwise<vector<unsigned char, 4>>(r);
  floating<_Float16>(r), floating<float>(r), floating<double>(r);
  pairs<_Float16>(r), pairs<float>(r);
  powers(r);
}

#ifdef __AMDGPU__
extern "C" [[clang::amdgpu_kernel]] void by_lane(u32 *records) {
  evaluate(records + RECORD_WORDS * (__builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x()));
}

// Uniform inputs bring out the scalar unit's instructions.
extern "C" [[clang::amdgpu_kernel]] void by_workgroup(u32 *records) {
  evaluate(records + RECORD_WORDS * __builtin_amdgcn_workgroup_id_x());
}
#endif
