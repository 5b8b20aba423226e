// A path tracer whose materials are classes, so that each bounce makes a virtual call. It has a file
// of its own, since a call through a pointer may reach any function whose address its module takes.
#include "../kernels/gpu.h"
#include "../kernels/random.h"
#include "../kernels/vector.h"

#include <new>

using Point = Vector<float, 3>;

struct Path {
  Point origin, direction;
  float carried, light;
};

__device__ inline Point unit(const Point &a) { return a * (1 / sqrtf(squared_length(a))); }

__device__ inline Point mirrored(const Point &a, const Point &normal) {
  return a - normal * (2 * dot(a, normal));
}

__device__ inline Point anywhere(Random &random) {
  return unit(generate<float, 3>([&](int) { return 2 * random.next() - 1; }));
}

struct Material {
  float albedo;

  __device__ explicit Material(float albedo) : albedo(albedo) {}
  __device__ virtual Path scatter(Path path, Point normal, Random random) const = 0;
};

struct Matt : Material {
  using Material::Material;

  __device__ Path scatter(Path path, Point normal, Random random) const override {
    path.direction = unit(normal * 1.001f + anywhere(random));
    path.carried *= albedo;
    return path;
  }
};

struct Metal : Material {
  using Material::Material;

  __device__ Path scatter(Path path, Point normal, Random random) const override {
    path.direction = unit(mirrored(path.direction, normal) + anywhere(random) * 0.2f);
    path.carried *= albedo;
    return path;
  }
};

struct Glass : Material {
  using Material::Material;

  __device__ Path scatter(Path path, Point normal, Random random) const override {
    float cosine = fabsf(dot(path.direction, normal)), grazing = 1 - cosine;
    float bent = sqrtf(1 - (1 - cosine * cosine) / 2.25f);
    if (random.next() < 0.04f + 0.96f * cube(grazing) * grazing * grazing)
      path.direction = mirrored(path.direction, normal);
    else
      path.direction = unit(path.direction * (1 / 1.5f) + normal * (cosine / 1.5f - bent));
    return path;
  }
};

struct Lamp : Material {
  using Material::Material;

  __device__ Path scatter(Path path, Point normal, Random) const override {
    path.light += 8 * albedo * path.carried;
    path.direction = normal;
    return path;
  }
};

constexpr int SPHERES = 8, KINDS = 4, TEXELS = 1 << 12;

// The scene lies inside the first sphere. `kinds` has the material of each band of each sphere.
KERNEL renderer(float *out, const float *centres, const uint8_t *kinds, int bounces, int n) {
  __shared__ uint64_t materials[KINDS][2];
  if (threadIdx.x == 0) {
    new (materials[0]) Matt(0.8f);
    new (materials[1]) Metal(0.9f);
    new (materials[2]) Glass(1);
    new (materials[3]) Lamp(0.5f);
  }
  __syncthreads();
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;
  Random random(i);
  Path path = {{0, 0, 0}, anywhere(random), 1, 0};
  for (int bounce = 0; bounce < bounces; bounce++) {
    float nearest = 1e9f;
    int hit = 0;
    Point centre = {};
    for (int sphere = 0; sphere < SPHERES; sphere++) {
      Point own = generate<float, 3>([&](int axis) { return centres[3 * sphere + axis]; });
      Point to = own - path.origin;
      float along = dot(to, path.direction), squared_radius = sphere ? 0.25f : 64;
      float gap = along * along - squared_length(to) + squared_radius;
      float half = sqrtf(at_least(gap, 0.0f)), distance = sphere ? along - half : along + half;
      if (gap > 0 && distance > 1e-3f && distance < nearest)
        nearest = distance, hit = sphere, centre = own;
    }
    path.origin = path.origin + path.direction * fminf(nearest, 16);
    Point normal = unit(path.origin - centre) * (hit ? 1.0f : -1.0f);
    int texel = (hit * 512 + int(255 * normal[1] + 256)) % TEXELS;
    auto *material = reinterpret_cast<const Material *>(materials[kinds[texel]]);
    path = material->scatter(path, normal, Random(random.state + bounce));
  }
  out[i] = path.light + path.carried;
}
