// Stands in for cuComplex.h, and for the types of cufft.h.
#define HL __host__ __device__ __forceinline__
#define HL_COMPLEX(Complex, Real, f)                                                             \
  typedef Real##2 Complex;                                                                       \
  HL Complex make_##Complex(Real real, Real imaginary) { return {real, imaginary}; }             \
  HL Real cuCreal##f(Complex z) { return z.x; }                                                  \
  HL Real cuCimag##f(Complex z) { return z.y; }                                                  \
  HL Complex cuConj##f(Complex z) { return {z.x, -z.y}; }                                        \
  HL Complex cuCadd##f(Complex a, Complex b) { return {a.x + b.x, a.y + b.y}; }                  \
  HL Complex cuCsub##f(Complex a, Complex b) { return {a.x - b.x, a.y - b.y}; }                  \
  HL Complex cuCmul##f(Complex a, Complex b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; } \
  HL Complex cuCfma##f(Complex a, Complex b, Complex c) { return cuCadd##f(cuCmul##f(a, b), c); } \
  __device__ __forceinline__ Real cuCabs##f(Complex z) { return hypot##f(z.x, z.y); }            \
  __device__ __forceinline__ Complex cuCdiv##f(Complex a, Complex b) {                           \
    Real size = cuCabs##f(b); /* dividing by it twice keeps its square from overflowing */       \
    Complex turned = cuCmul##f(a, {b.x / size, -b.y / size});                                    \
    return {turned.x / size, turned.y / size};                                                   \
  }
HL_COMPLEX(cuFloatComplex, float, f)
HL_COMPLEX(cuDoubleComplex, double, )
typedef cuFloatComplex cuComplex;
HL cuComplex make_cuComplex(float real, float imaginary) { return {real, imaginary}; }
HL cuDoubleComplex cuComplexFloatToDouble(cuFloatComplex z) { return {z.x, z.y}; }
HL cuFloatComplex cuComplexDoubleToFloat(cuDoubleComplex z) { return {float(z.x), float(z.y)}; }
typedef float cufftReal;
typedef double cufftDoubleReal;
typedef cuFloatComplex cufftComplex;
typedef cuDoubleComplex cufftDoubleComplex;
#undef HL_COMPLEX
#undef HL
