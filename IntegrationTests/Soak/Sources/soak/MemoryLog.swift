import CMalloc
import Foundation

var allocatedKiB: Int {
    let heap = mallinfo2()
    return (heap.uordblks + heap.hblkhd) / 1024
}

/// Writes the KiB that are resident, allocated, and free within malloc's arenas four times a second, until the process ends.
func logMemory(to path: String) {
    _ = FileManager.default.createFile(atPath: path, contents: nil)
    let file = FileHandle(forWritingAtPath: path)!
    let status = FileHandle(forReadingAtPath: "/proc/self/statm")!
    Thread.detachNewThread {
        var text = [UInt8](repeating: 0, count: 256)
        while usleep(250_000) == 0, pread(status.fileDescriptor, &text, text.count, 0) > 0 {
            let pages = Int(String(decoding: text, as: UTF8.self).split(separator: " ")[1])!
            file.write(
                Data(
                    "\(pages * Int(getpagesize()) / 1024) \(allocatedKiB) \(mallinfo2().fordblks / 1024)\n"
                        .utf8))
        }
    }
}
