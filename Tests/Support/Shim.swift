import Testing

extension Scratch {
    /// Compiles C functions that replace libc's, and returns the environment that makes a program use them.
    func preloading(_ functions: String) async throws -> [String: String] {
        let source = try write("shim.c", "#define _GNU_SOURCE\n#include <dlfcn.h>\n#include <errno.h>\n" + functions)
        let result = try await Program("cc").run(["-w", "-shared", "-fPIC", "-o", self["shim.so"], source])
        try #require(result.status == 0, "\(result.errors)")
        return ["LD_PRELOAD": self["shim.so"]]
    }
}
