import Foundation
import FoundationNetworking

/// The temporary file of a download task, which only its owner can read.
struct DownloadFile: Sendable {
    let location = FileManager.default.temporaryDirectory.appendingPathComponent("DirectHTTP-\(UUID()).download")

    /// After a failure, the file is closed with the handle's last use.
    func create() throws -> FileHandle {
        let descriptor = open(location.path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0o600)
        guard descriptor >= 0 else {
            throw failure(.cannotCreateFile, cause: POSIXError(.init(rawValue: errno) ?? .EIO))
        }
        return FileHandle(fileDescriptor: descriptor, closeOnDealloc: true)
    }

    func append(_ bytes: [UInt8], to file: FileHandle) async throws {
        try await BlockingWork.files.run {
            do { try file.write(contentsOf: bytes) } catch { throw failure(.cannotWriteToFile, cause: error) }
        }
    }

    /// A network file system may report a failed write only now.
    func close(_ file: FileHandle) async throws {
        try await BlockingWork.files.run {
            do { try file.close() } catch { throw failure(.cannotCloseFile, cause: error) }
        }
    }

    func remove() { unlink(location.path) }

    private func failure(_ code: URLError.Code, cause: any Error) -> URLError {
        URLError(code, userInfo: [NSUnderlyingErrorKey: cause, NSFilePathErrorKey: location.path])
    }
}
