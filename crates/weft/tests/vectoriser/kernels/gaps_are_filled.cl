// Fields that were only read are stored back, so that records of any size move whole.
// run: global=128 local=64 words=1600
// check: store <4 x i32>
// check-not: store i32
typedef struct { uint x, y, z, speed, count, step, age, rate, unused[3]; } Record;

kernel void k(global Record *records) {
    global Record *own = records + get_global_id(0);
    uint speed = own->speed, step = own->step, count = own->count;
    while (count < 300)
        count += step + 1;
    own->x += speed;
    own->y -= speed;
    own->z *= speed;
    own->count = count;
    own->age += own->rate;
}
