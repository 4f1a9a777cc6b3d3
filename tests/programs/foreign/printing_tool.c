/* An NVTX tool, written against NVIDIA's header, that prints the ranges which it is given. */
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>

static int Push(const char* name) { return printf("(%s", name); }
static int Pop(void) { return printf(")"); }

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get) {
  const NvtxExportTableCallbacks* callbacks = get(NVTX_ETID_CALLBACKS);
  NvtxFunctionTable table = NULL;
  unsigned size = 0;
  if (!callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, &size)) return 0;
  *table[NVTX_CBID_CORE_RangePushA] = (NvtxFunctionPointer)Push;
  *table[NVTX_CBID_CORE_RangePop] = (NvtxFunctionPointer)Pop;
  return size == NVTX_CBID_CORE_SIZE;
}
