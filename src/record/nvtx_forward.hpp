#pragma once

// For --to-nvtx: passes ranges to the NVTX tool, such as Nsight Systems, that started the program.
// Thread-safe.
namespace stagescope {

// False, after saying so once, if there is no such tool.
bool PushNvtxRange(const char* name);
void PopNvtxRange();

}  // namespace stagescope
