/* Scales an array twice. */
#include <stagescope/stagescope.h>

int main(void) {
  double u[6] = {1, 2, 3, 4, 5, 6};
  double v[6];
  const double factor = 0.5;
  for (int step = 0; step < 2; ++step) {
    stagescope_call outer = STAGESCOPE_BEGIN("step", STAGESCOPE_META("step", step));
    stagescope_call call = STAGESCOPE_BEGIN_UNDER(outer, "scale");
    stagescope_declare(call, STAGESCOPE_COMPUTE, sizeof u, 6);
    stagescope_set_state(call, "language", "C");
    STAGESCOPE_INPUT(call, &factor);
    STAGESCOPE_INOUT(call, u, 2, 3);
    for (int i = 0; i < 6; ++i) v[i] = -(u[i] *= factor);
    stagescope_field field = STAGESCOPE_FIELD(v, 2, 3);
    field.halo = (int64_t[]){0, 0, 1, 1};
    field.axes = (const char*[]){"y", "x"};
    stagescope_capture(call, STAGESCOPE_AS_OUTPUT_NOW, &field);
    stagescope_end(call);
    stagescope_end(outer);
  }
  return u[5] != 1.5;
}
