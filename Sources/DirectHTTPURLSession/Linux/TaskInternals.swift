#if canImport(FoundationNetworking)
    /// What Foundation's own protocols know of a task and its public interface hides. It is read by reflection, and
    /// anything unexpected is an error, so that another version of Foundation fails a task instead of corrupting it.
    struct TaskInternals {
        /// What an upload task was made with.
        enum Upload {
            case data(DispatchData)
            case file(URL)
            case streamFromDelegate
        }

        let session: URLSession
        /// The serial queue that guards the session's table of tasks.
        let workQueue: DispatchQueue
        /// Whether the result goes to a completion handler or an async call, and not to a delegate.
        let hasCompletionHandler: Bool
        /// The `delegate` argument of an async call.
        let callDelegate: (any URLSessionTaskDelegate)?
        /// Nil for other kinds of task, whose body is in the request.
        let upload: Upload?

        /// Must run on the task's work queue, as `startLoading` does.
        init(of task: URLSessionTask) throws {
            session = try field("session", of: task)
            workQueue = try field("workQueue", of: task)
            upload = task is URLSessionUploadTask ? try Self.upload(from: field("knownBody", of: task)) : nil

            let behaviours: any OpaqueDictionary = try field(
                "behaviours", of: field("taskRegistry", of: session) as Any)
            guard let behaviour = behaviours.value(for: task.taskIdentifier) else { throw unfamiliar("behaviours") }
            let payload = Mirror(reflecting: behaviour).children.first
            hasCompletionHandler = payload != nil
            guard payload?.label?.contains("CompletionHandler") ?? ("\(behaviour)" == "callDelegate") else {
                throw unfamiliar("behaviours")
            }
            let parts = payload.map { Array(Mirror(reflecting: $0.value).children) }
            callDelegate = parts?.last?.value as? any URLSessionTaskDelegate
        }

        private static func upload(from optionalBody: Any) throws -> Upload {
            let optional = Mirror(reflecting: optionalBody)
            guard optional.displayStyle == .optional else { throw unfamiliar("knownBody") }
            guard let body = optional.children.first?.value else { return .streamFromDelegate }
            switch Mirror(reflecting: body).children.first?.value {
            case let data as DispatchData: return .data(data)
            case let url as URL: return .file(url)
            default: throw unfamiliar("knownBody")
            }
        }
    }

    extension URLProtocol {
        /// Tells Foundation where a download is. It looks in a private dictionary of the protocol, and traps if the entry
        /// is missing when the task finishes.
        func setDownloadLocation(_ location: URL) throws {
            let levels = sequence(first: Mirror(reflecting: self), next: \.superclassMirror)
            guard let base = levels.first(where: { $0.subjectType == URLProtocol.self }),
                base.superclassMirror?.children.isEmpty ?? true,
                let first = base.children.first, first.label == "properties",
                let properties = first.value as? any OpaqueDictionary
            else { throw unfamiliar("properties") }
            // The first stored property follows the object's header of two words.
            let address = Unmanaged.passUnretained(self).toOpaque() + 2 * MemoryLayout<Int>.size
            guard properties.store(location, forRawKey: "temporaryFileURL", inOriginalAt: address) else {
                throw unfamiliar("properties")
            }
        }
    }

    private func field<Value>(_ name: String, of subject: Any) throws -> Value {
        for level in sequence(first: Mirror(reflecting: subject), next: \.superclassMirror) {
            if let child = level.children.first(where: { $0.label == name }), let value = child.value as? Value {
                return value
            }
        }
        throw unfamiliar(name)
    }

    private func unfamiliar(_ name: String) -> DirectError {
        DirectError(
            .invalidConfiguration,
            "this version of FoundationNetworking does not keep \"\(name)\" as the adapter expects",
            advice: "Use DirectClient itself, or a version of Swift that the adapter's manual lists.")
    }

    /// A dictionary whose key or value type is private to Foundation.
    private protocol OpaqueDictionary {
        func value(for key: Any) -> Any?
        /// Writes only if the types fit and `address` holds the dictionary that this one is a copy of.
        func store(_ value: Any, forRawKey name: String, inOriginalAt address: UnsafeMutableRawPointer) -> Bool
    }

    extension Dictionary: OpaqueDictionary {
        fileprivate func value(for key: Any) -> Any? { (key as? Key).flatMap { self[$0] } }

        fileprivate func store(_ value: Any, forRawKey name: String, inOriginalAt address: UnsafeMutableRawPointer)
            -> Bool
        {
            func makeKey<Raw: RawRepresentable>(_: Raw.Type) -> Key? {
                (name as? Raw.RawValue).flatMap(Raw.init(rawValue:)) as? Key
            }
            guard let keyType = Key.self as? any RawRepresentable.Type, let key = makeKey(keyType),
                let value = value as? Value,
                Swift.withUnsafeBytes(
                    of: self, { $0.elementsEqual(UnsafeRawBufferPointer(start: address, count: $0.count)) })
            else { return false }
            address.assumingMemoryBound(to: Self.self).pointee[key] = value
            return true
        }
    }
#endif
