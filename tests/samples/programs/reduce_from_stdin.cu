/* Right. C style: numbers from stdin, a file, a reduction in passes, a histogram and printf. */
#include <stdio.h>
#include <stdlib.h>
#define BLOCK 32
typedef struct { char tag; double mean; } Summary;

__global__ void reduce(const int *in, int *out, unsigned n)
{
    extern __shared__ int partial[];
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    partial[threadIdx.x] = i < n ? in[i] : 0;
    for (int stride = blockDim.x / 2; stride > 0; stride >>= 1) {
        __syncthreads();
        if (threadIdx.x < stride) partial[threadIdx.x] += partial[threadIdx.x + stride];
    }
    if (threadIdx.x == 0) out[blockIdx.x] = partial[0];
}
__global__ void count(const int *in, unsigned *bins, int n) { if (threadIdx.x < n) atomicAdd(bins + in[threadIdx.x] % 4, 1); }
__global__ void summarise(const int *sum, Summary *out, int n)
{
    out[threadIdx.x].tag = 'a' + threadIdx.x;
    out[threadIdx.x].mean = *sum / (double)n;
    if (threadIdx.x == 1) printf("device says %d\n", *sum);
}

int main(void)
{
    int n = 0, host[256], *a, *b, *swap, sum, left;
    unsigned bins[4], *d_bins;
    Summary summary[2], *d_summary;
    FILE *file = tmpfile();
    while (n < 256 && scanf("%d", host + n) == 1) n++;
    cudaMalloc((void **)&a, sizeof host);
    cudaMalloc((void **)&b, sizeof host);
    cudaMalloc((void **)&d_bins, sizeof bins);
    cudaMalloc((void **)&d_summary, sizeof summary);
    cudaMemcpy(a, host, n * sizeof(int), cudaMemcpyHostToDevice);
    cudaMemset(d_bins, 0, sizeof bins);
    count<<<1, 256>>>(a, d_bins, n);
    for (left = n; left > 1; left = (left + BLOCK - 1) / BLOCK) {
        reduce<<<(left + BLOCK - 1) / BLOCK, BLOCK, BLOCK * sizeof(int)>>>(a, b, left);
        swap = a, a = b, b = swap;
    }
    summarise<<<1, 2>>>(a, d_summary, n);
    printf("host is first\n");
    cudaMemcpy(&sum, a, sizeof(int), cudaMemcpyDeviceToHost);
    cudaMemcpy(bins, d_bins, sizeof bins, cudaMemcpyDeviceToHost);
    cudaMemcpy(summary, d_summary, sizeof summary, cudaMemcpyDeviceToHost);
    fprintf(file, "%d", sum), rewind(file), fscanf(file, "%d", &left);
    printf("%d numbers, sum %d, bins %u %u %u %u, %c %.3f\n", n, left, bins[0], bins[1], bins[2], bins[3], summary[1].tag, summary[1].mean);
    return 0;
}
