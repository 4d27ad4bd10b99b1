// expect: pass
// flags: --local-size 2 --num-groups 1 --buffer out=16 --buffer points=32
// Padding may reach a buffer, be it of a struct or of a vector of three.
typedef struct { char tag; int value; } Tagged;
kernel void padding(global Tagged *out, global float3 *points) {
  Tagged own;
  own.tag = 1;
  own.value = 2;
  out[get_local_id(0)] = own;
  float3 point;
  point.x = point.y = point.z = 1.0f;
  points[get_local_id(0)] = point;
}
