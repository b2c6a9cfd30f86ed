#pragma once
#if defined(__GNUC__) && __has_include(<unistd.h>) && SIZE_MAX > UINT_MAX
#define ARM 3
#else
#define ARM 5
#endif
#ifdef BUFSIZ
#define OF_THE_SYSTEM (EOF * 7)
#else
#define OF_THE_SYSTEM 0
#endif
