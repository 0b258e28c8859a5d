/// One URL, and the flags that belong to it alone.
struct TransferSpecification: Sendable {
    /// Which part of the command line has its other flags.
    let part: Int
    /// Among all URLs.
    let number: Int
    let url: TypedURL
    let target: OutputArguments.Target
    let upload: String?
}

extension Invocation {
    func transfers() throws(Failure) -> [TransferSpecification] {
        var transfers: [TransferSpecification] = []
        for (index, part) in parts.enumerated() {
            try Self.check(part)
            for (position, operand) in part.url.operands.enumerated() {
                transfers.append(
                    TransferSpecification(
                        part: index, number: transfers.count, url: part.url.typed(operand),
                        target: part.output.targets.dropFirst(position).first ?? part.output.defaultTarget,
                        upload: part.request.uploads.dropFirst(position).first))
            }
        }
        return transfers
    }

    private static func check(_ part: Arguments) throws(Failure) {
        let count = part.url.operands.count
        guard count > 0 else { throw .usage("No URL was given.") }
        guard part.request.uploads.count <= count else { throw .usage("Each -T needs a URL of its own.") }
        guard count == 1 || (part.request.etagFile == nil && part.output.etagFile == nil) else {
            throw .usage("--etag-save and --etag-compare take one URL. Put --next between several.")
        }
        guard part.output.resumption == nil || !part.request.hasDataBody else {
            throw .usage("--continue-at resumes downloads, and cannot be given with the data flags.")
        }
        for case .file(let path) in part.output.targets where !part.url.isGlobOff {
            let bytes = path.rawBytes
            guard zip(bytes, bytes.dropFirst()).contains(where: { $0.isOne(of: "#") && $1.isDigit }) else { continue }
            throw .usage("There is no globbing, so --output cannot fill in #1. For a name with it, add -g.")
        }
    }
}
