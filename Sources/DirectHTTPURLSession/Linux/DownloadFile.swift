#if canImport(FoundationNetworking)
    /// The temporary file of a download task, which only its owner can read.
    struct DownloadFile: Sendable {
        let location = FileManager.default.temporaryDirectory.appendingPathComponent("DirectHTTP-\(UUID()).download")

        func create() throws -> File {
            do { return try File(location.path, [.writeOnly, .createNew], mode: 0o600) } catch {
                throw failure(.cannotCreateFile, cause: error)
            }
        }

        func append(_ bytes: [UInt8], to file: File) async throws {
            try await BlockingWork.files.run {
                do throws(SystemError) { try file.write(bytes) } catch {
                    throw failure(.cannotWriteToFile, cause: error)
                }
            }
        }

        func finish(_ file: File) async throws {
            try await BlockingWork.files.run {
                do throws(SystemError) { try file.flush() } catch { throw failure(.cannotCloseFile, cause: error) }
            }
        }

        func remove() { try? FileSystem.remove(location.path) }

        private func failure(_ code: URLError.Code, cause: SystemError) -> URLError {
            let cause = POSIXError(.init(rawValue: cause.number) ?? .EIO)
            return URLError(code, userInfo: [NSUnderlyingErrorKey: cause, NSFilePathErrorKey: location.path])
        }
    }
#endif
