import DirectHTTP

/// What one step takes from its response, for the steps after it.
struct Captures: Sendable {
    struct Item: Sendable {
        let capture: RequestLine.Capture
        /// Where a user keeps the value.
        let slot: Int
        /// Where later steps put it.
        var places: Set<ValuePlace> = []
    }

    /// It quotes nothing of the response, which may hold a secret.
    struct Problem: Error {
        let text: String
    }

    static let maxValueBytes = 16 << 10
    static let maxBodyBytes = 4 << 20

    var items: [Item]
    private let pointers: [JSONPointer]

    init(_ captures: [RequestLine.Capture], firstSlot: Int) {
        items = captures.enumerated().map { Item(capture: $1, slot: firstSlot + $0) }
        pointers = captures.compactMap { if case .json(let pointer) = $0.source { pointer } else { nil } }
    }

    var needsBody: Bool { !pointers.isEmpty }

    /// `body` is nil if it was over the limit.
    func take(from headers: HeaderFields, body: [UInt8]?, into values: inout [[UInt8]]) throws(Problem) {
        var targets = (needsBody ? body.flatMap { JSONPointer.targets(of: pointers, in: $0) } : nil)?[...]
        for item in items {
            func problem(_ text: String) -> Problem { Problem(text: "{{\(item.capture.name)}} \(text)") }
            let value: [UInt8]
            if case .header(let name) = item.capture.source {
                guard let first = headers.rawValues(name).first else { throw problem("needs the header \(name)") }
                value = Array(first)
            } else {
                switch targets?.popFirst() {
                case .scalar(let text): value = Array(text.utf8)
                case .other: throw problem("is null, an array, an object or a number of over 38 digits")
                case .missing: throw problem("is not in the body")
                case nil where body == nil: throw problem("needs a body of at most \(Self.maxBodyBytes.sizeText)")
                case nil: throw problem("needs a body of JSON")
                }
            }
            guard value.count <= Self.maxValueBytes else { throw problem("is over \(Self.maxValueBytes.sizeText)") }
            for place in item.places {
                if let text = place.problem(with: value[...]) { throw problem(text) }
            }
            values[item.slot] = value
        }
    }
}
