// Simulations on grids and of particles.
#include "gpu.h"
#include "random.h"
#include "vector.h"

// One step of heat diffusion, with insulated edges.
KERNEL stencil(float *out, const float *heat, int width, int height) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height)
    return;
  int i = y * width + x;
  float here = heat[i];
  float west = x > 0 ? heat[i - 1] : here;
  float east = x < width - 1 ? heat[i + 1] : here;
  float north = y > 0 ? heat[i - width] : here;
  float south = y < height - 1 ? heat[i + width] : here;
  out[i] = here + 0.2f * (west + east + north + south - 4 * here);
}

// Neutron transport's lookup: a particle draws a material, then bisects each nuclide's energies.
KERNEL lookup(float *out, const float *energies, const float *sections, int points, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;
  Random random(i);
  float energy = random.next(), material = random.next();
  int first, end;
  if (material < 0.14f)
    first = 0, end = 34;
  else if (material < 0.2f)
    first = 34, end = 39;
  else if (material < 0.48f)
    first = 39, end = 43;
  else if (material < 0.6f)
    first = 43, end = 47;
  else if (material < 0.75f)
    first = 47, end = 59;
  else
    first = 59, end = 64;
  float total = 0;
  for (int nuclide = first; nuclide < end; nuclide++) {
    const float *grid = energies + nuclide * points, *section = sections + nuclide * points;
    int low = 0, high = points - 1;
    while (high - low > 1) {
      int middle = (low + high) / 2;
      if (grid[middle] > energy)
        high = middle;
      else
        low = middle;
    }
    float gap = grid[high] - grid[low];
    total += section[low];
    if (gap > 0)
      total += (energy - grid[low]) / gap * (section[high] - section[low]);
  }
  out[i] = total;
}

using Point = Vector<float, 3>;

struct alignas(16) Body {
  Point place;
  float weight;

  __device__ const Point &position() const { return place; }
  __device__ float mass() const { return weight; }
};

// The pull of all attractors on each body, through many tiny inline templates.
KERNEL nbody(Point *out, const Body *bodies, const Body *attractors, int attractor_count, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;
  Point here = bodies[i].position(), pull = {};
  for (Body other : Span<const Body>{attractors, attractor_count}) {
    Point apart = other.position() - here;
    float closeness = rsqrtf(at_least(squared_length(apart), 1e-4f));
    pull = pull + apart * (other.mass() * cube(closeness));
  }
  out[i] = pull;
}

// A force that repels at short range, attracts farther out, and then ends.
__device__ __attribute__((noinline)) float well_force(float offset, float depth) {
  float distance = fabsf(offset);
  if (distance > 2.5f)
    return 0;
  float strength;
  if (distance < 0.5f) {
    strength = 8 * (0.5f - distance);
  } else {
    float reach = (distance - 0.5f) * 0.5f;
    strength = -4 * depth * reach * (1 - reach * reach);
  }
  return offset < 0 ? -strength : strength;
}

// Moves particles through that force: a hot call that is not inlined.
KERNEL integrate(float *out, const float *positions, const float *speeds, int steps, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;
  constexpr float STEP = 0.01f;
  float position = positions[i], speed = speeds[i];
  for (int step = 0; step < steps; step++) {
    speed += STEP * well_force(position, 1.5f);
    position += STEP * speed;
  }
  out[i] = position;
}
