import Glibc

@testable import DirectHTTPCore

/// libFuzzer catches the abort and saves the input.
func fail(_ finding: String, file: StaticString = #fileID, line: Int = #line) -> Never {
    let report = "\nFINDING at \(file):\(line): \(finding.printable.prefix(2000))\n"
    write(STDERR_FILENO, report, report.utf8.count)
    abort()
}

func require(_ holds: Bool, _ rule: @autoclosure () -> String, file: StaticString = #fileID, line: Int = #line) {
    if !holds { fail("it does not hold that \(rule())", file: file, line: line) }
}

func requireEqual<Value: Equatable>(
    _ left: Value, _ right: Value, _ rule: @autoclosure () -> String, file: StaticString = #fileID, line: Int = #line
) {
    require(left == right, "\(rule()): \(left) is not \(right)", file: file, line: line)
}

/// Runs code that may refuse its input. Any refusal must be a `DirectError` that is safe to print.
func attempt<Value>(_ body: () throws -> Value) -> Result<Value, Refusal> {
    do { return .success(try body()) } catch { return .failure(Refusal(error)) }
}

struct Refusal: Error, Equatable {
    let code: DirectError.Code
    let reason: String

    init(_ error: any Error) {
        guard let error = error as? DirectError else { fail("\(error) is not a DirectError") }
        code = error.code
        reason = error.reason
        require(!reason.isEmpty && error.description.isPrintable, "an error is safe to print: \(error)")
    }
}

extension Result {
    var value: Success? { try? get() }

    var refusal: Failure? { if case .failure(let refusal) = self { refusal } else { nil } }
}

extension String {
    /// Free of the C0 and C1 controls, which a terminal would act on.
    var isPrintable: Bool { !unicodeScalars.contains { $0.value < 0x20 || (0x7F...0x9F).contains($0.value) } }
}

extension HeaderFields {
    /// Lines of a name, a colon and a value, as a caller might give them: nothing is checked.
    init(lines: [UInt8]) {
        self.init()
        for var line in lines.split(separator: UInt8(ascii: "\n")) {
            let value = line.removeSuffix(from: ":") ?? []
            append(line.text, bytes: Array(value))
        }
    }

    var wireForm: [UInt8] { flatMap { "\($0.name): ".bytes + $0.bytes + "\r\n".bytes } + "\r\n".bytes }

    /// What either protocol promises of the headers that it delivers.
    func requireReceivable(within limits: ResponseLimits) {
        require(count <= limits.headers, "there are no more headers than the limit")
        require(reduce(0) { $0 + $1.name.utf8.count + $1.bytes.count } <= limits.headBytes, "headers fit the limit")
        for header in self {
            require(!header.name.isEmpty && header.name.utf8.allSatisfy(\.isToken), "a name is a token")
            require(!header.bytes.contains { $0.isOne(of: "\r\n\0") }, "a value holds no CR, LF or NUL")
            require(header.bytes.trimming().count == header.bytes.count, "a value has no blanks around it")
        }
    }
}

extension ResponseLimits {
    /// Small enough for a short input to pass each.
    static var tight: ResponseLimits {
        var limits = ResponseLimits()
        limits.headBytes = 96
        limits.headers = 3
        limits.interimResponses = 1
        limits.chunkLineBytes = 12
        return limits
    }
}
