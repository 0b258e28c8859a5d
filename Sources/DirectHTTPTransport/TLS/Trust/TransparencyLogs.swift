import DirectHTTPCore
import DirectHTTPFoundation

/// Certificate transparency logs, from a list in the public v3 JSON form. Keeping it current is up to you.
public struct TransparencyLogs: Sendable, Hashable {
    struct Log {
        enum State {
            case current
            case retired(Date)
            case other(String)
        }

        let name: String
        let key: Key
        let state: State
        /// The certificate expiry dates that the log takes.
        let expiries: Range<Date>?
        /// Each operator with the time it handed the log on, earliest first. The current operator is last.
        let operators: [(name: String, until: Date)]

        func operatorName(at time: Date) -> String { operators.first { time < $0.until }?.name ?? "" }
    }

    /// By the SHA-256 of the log's key.
    let logs: [[UInt8]: Log]
    let fingerprint: String

    /// Reads the list in a file.
    public init(file path: String) throws(DirectError) { try self.init(TrustInput(file: path)) }

    /// Reads the list in `bytes`.
    public init(bytes: [UInt8]) throws(DirectError) { try self.init(TrustInput(bytes: bytes)) }

    private init(_ input: TrustInput) throws(DirectError) {
        let list: ListFile
        do { list = try ListFile.decoder.decode(ListFile.self, from: Data(input.bytes)) } catch {
            throw input.error("is not a v3 log list: \(error.decodingProblem)")
        }
        var logs: [[UInt8]: Log] = [:]
        for owner in list.operators {
            for entry in (owner.logs ?? []) + (owner.tiledLogs ?? []) {
                let name = (entry.description ?? entry.logId).quoted
                guard let der = Data(base64Encoded: entry.key).map(Array.init), case var rest = der[...],
                    let key = Key(decodingPublicKey: &rest)
                else { throw input.error("has a key for the log \(name) that cannot be decoded") }
                let id = Digest.sha256.hash(der)
                guard Data(id) == Data(base64Encoded: entry.logId) else {
                    throw input.error("has a log_id for the log \(name) that is not the hash of its key")
                }
                let earlier = (entry.previousOperators ?? []).map { ($0.name, $0.endTime) }.sorted { $0.1 < $1.1 }
                logs[id] = Log(
                    name: name, key: key, state: entry.parsedState,
                    expiries: entry.temporalInterval.map {
                        $0.startInclusive..<max($0.startInclusive, $0.endExclusive)
                    },
                    operators: earlier + [(owner.name, .distantFuture)])
            }
        }
        guard !logs.isEmpty else { throw input.error("lists no log") }
        self.logs = logs
        fingerprint = String(hex: Digest.sha256.hash(input.bytes))
    }

    /// Two are equal if they were read from the same bytes.
    public static func == (left: TransparencyLogs, right: TransparencyLogs) -> Bool {
        left.fingerprint == right.fingerprint
    }

    /// Agrees with `==`.
    public func hash(into hasher: inout Hasher) { hasher.combine(fingerprint) }
}

/// The keys are spelled out so that an error names them as the file does.
private struct ListFile: Decodable {
    struct Operator: Decodable {
        let name: String
        let logs: [Entry]?
        let tiledLogs: [Entry]?

        enum CodingKeys: String, CodingKey {
            case name, logs
            case tiledLogs = "tiled_logs"
        }
    }

    struct Entry: Decodable {
        let description: String?
        let logId: String
        let key: String
        let state: [String: StateChange]?
        let temporalInterval: TemporalInterval?
        let previousOperators: [PreviousOperator]?

        enum CodingKeys: String, CodingKey {
            case description, key, state
            case logId = "log_id"
            case temporalInterval = "temporal_interval"
            case previousOperators = "previous_operators"
        }

        var parsedState: TransparencyLogs.Log.State {
            guard let state, state.count == 1, let (name, change) = state.first else {
                return .other("without a state")
            }
            if name == "retired" { return .retired(change.timestamp) }
            return ["qualified", "usable", "readonly"].contains(name) ? .current : .other(name.printable)
        }
    }

    struct StateChange: Decodable {
        let timestamp: Date
    }

    struct TemporalInterval: Decodable {
        let startInclusive: Date
        let endExclusive: Date

        enum CodingKeys: String, CodingKey {
            case startInclusive = "start_inclusive"
            case endExclusive = "end_exclusive"
        }
    }

    struct PreviousOperator: Decodable {
        let name: String
        let endTime: Date

        enum CodingKeys: String, CodingKey {
            case name
            case endTime = "end_time"
        }
    }

    let operators: [Operator]

    static var decoder: JSONDecoder {
        let decoder = JSONDecoder()
        decoder.dateDecodingStrategy = .iso8601
        return decoder
    }
}

extension Error {
    /// What a `Decoder` found wrong, and where.
    package var decodingProblem: String {
        func place(_ path: [any CodingKey]) -> String {
            path.isEmpty
                ? "the top level"
                : path.map { $0.intValue.map(String.init) ?? $0.stringValue }.joined(separator: ".").printable
        }
        switch self as? DecodingError {
        case .keyNotFound(let key, let context): return "\(place(context.codingPath + [key])) is missing"
        case .dataCorrupted(let context) where context.codingPath.isEmpty: return "it is not JSON"
        case .dataCorrupted(let context), .typeMismatch(_, let context), .valueNotFound(_, let context):
            return "\(place(context.codingPath)) has a value of the wrong kind"
        default: return "it is not JSON"
        }
    }
}
