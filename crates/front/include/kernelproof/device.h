/* The device's built-in functions, which are the same with and without a toolkit. */
#pragma once

/* Each of these builds on those before it. */
#include "threads.h"
#include "math.h"
#include "intrinsics.h"
#include "packed.h"
#include "atomics.h"
#include "ordered.h"
#include "groups.h"
#include "collectives.h"
#include "pipeline.h"
#include "random.h"
#include "textures.h"
#include "respelled.h"
#ifdef __HIPCC__
#include "amdgcn.h"
#else
#include "clusters.h"
#endif
