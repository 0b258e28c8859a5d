import CDirectLinux
import DirectHTTP
import Glibc

/// `getopt_long` over the option table.
struct FlagParser {
    private static let firstLongCode: Int32 = 256

    let flags: [Flag]

    func parse(_ words: [String]) throws -> Arguments {
        var vector = (["dhttp"] + words).map { strdup($0.systemPath) } + [nil]
        let names = flags.map { strdup($0.name) }
        defer { for text in vector + names { free(text) } }
        let longFlags = flags.indices.map { index in
            option(
                name: names[index], has_arg: flags[index].valueName == nil ? 0 : 1, flag: nil,
                val: Self.firstLongCode + Int32(index))
        }
        // The dash returns operands in their place; the colon tells a missing value from an unknown flag.
        let letters =
            "-:" + flags.compactMap { flag in flag.letter.map { "\($0)\(flag.valueName == nil ? "" : ":")" } }.joined()

        var arguments = Arguments()
        while case let code = getopt_long(Int32(words.count + 1), &vector, letters, longFlags + [option()], nil),
            code != -1
        {
            let value = direct_optarg().map { String(systemText: $0) } ?? ""
            if code == 1 {
                arguments.operands.append(value)
            } else if let flag = flag(for: code) {
                try apply(flag, value, to: &arguments)
            } else {
                throw complaint(
                    about: direct_optopt(), in: words[max(0, Int(direct_optind()) - 2)], lacksValue: code == 0x3A)
            }
        }
        arguments.operands += words.dropFirst(Int(direct_optind()) - 1)
        return arguments
    }

    private func flag(for code: Int32) -> Flag? {
        code >= Self.firstLongCode
            ? flags[Int(code - Self.firstLongCode)] : flags.first { $0.letter?.asciiValue.map(Int32.init) == code }
    }

    private func apply(_ flag: Flag, _ value: String, to arguments: inout Arguments) throws {
        do { try flag.action(&arguments, value) } catch let error as BadValue {
            throw Failure.usage("--\(flag.name) takes \(error.expected).")
        } catch let error as DirectError {
            throw Failure.usage("--\(flag.name): \(error)")
        }
    }

    private func complaint(about code: Int32, in word: String, lacksValue: Bool) -> Failure {
        if let flag = flag(for: code) { return .usage("--\(flag.name) \(lacksValue ? "needs a" : "takes no") value.") }
        guard code == 0 else { return .usage("Unknown flag -\(Unicode.Scalar(UInt8(truncatingIfNeeded: code))).") }
        // What follows an equals sign may be a secret.
        let name = String(word.dropFirst(2).prefix { $0 != "=" }.prefix(64))
        let nearest = flags.map(\.name).min { Self.distance(from: name, to: $0) < Self.distance(from: name, to: $1) }
        return .usage("Unknown flag --\(name). Did you mean --\(nearest ?? "help")?")
    }

    /// Levenshtein's distance.
    private static func distance(from typed: String, to name: String) -> Int {
        var row = Array(0...name.count)
        for (index, character) in typed.enumerated() {
            var next = [index + 1]
            for (column, other) in name.enumerated() {
                next.append(min(row[column] + (character == other ? 0 : 1), row[column + 1] + 1, next[column] + 1))
            }
            row = next
        }
        return row[name.count]
    }
}
