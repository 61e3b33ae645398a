// Weft's CUDA runtime. `weft cc` includes this before every .cu file; plain C++ may include it too.
#pragma once

#include "weft/keywords.h"
#include "weft/vectors.h"

// The device's overloads of the C library must be declared before the library is.
#ifdef __CUDA__
#include "weft/device.h"
#include "weft/maths.h"
#include "weft/special.h"
#endif

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <new>

#include "weft/api.h"
#include "weft/arrays.h"
#include "weft/graphs.h"

#ifdef __CUDA__
#include "weft/atomics.h"
#include "weft/compiler.h"
#include "weft/intrinsics.h"
#include "weft/packed.h"
#include "weft/textures.h"
#include "weft/warp.h"
#endif
