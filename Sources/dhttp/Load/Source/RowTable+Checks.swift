import DirectHTTP

extension RowTable {
    /// A place in a request that not every value is fit for.
    enum Place: Sendable {
        case header
        case path
        /// In a path, after a slash.
        case segment
        /// In JSON, outside quotes.
        case jsonValue
    }

    /// Before the run, so that it does not end at its millionth request.
    func check(_ column: Int, for place: Place) throws(Failure) {
        func refusal(_ row: Int, _ problem: String) -> Failure {
            .cannotRead("Row \(numbers[row]) of --rows: its \(columns[column]) \(problem).")
        }
        func refuse(_ problem: String, where isBad: (ArraySlice<UInt8>) -> Bool) throws(Failure) {
            guard let row = (0..<count).first(where: { isBad(self[$0, column]) }) else { return }
            throw refusal(row, problem)
        }
        switch place {
        case .header:
            try refuse("holds a line break or a control character, which would break a header") {
                $0.contains { $0.isControl && $0 != 9 }
            }
        case .path:
            try refuse("is . or .., which would lead to another path") {
                (1...2).contains($0.count) && $0.allSatisfy { $0.isOne(of: ".") }
            }
        case .segment:
            try refuse("is empty, which would lead to another path", where: \.isEmpty)
        case .jsonValue:
            let advice = "To send text, write \"{{\(columns[column])}}\" in quotes"
            // One row is enough: if others are plain numbers, the column is refused as a mixture.
            if Self.isFormattedNumber(self[0, column]) {
                throw refusal(
                    0, "has a comma, a currency or a unit, and a number in JSON is written as 1234.5. \(advice)")
            }
            let literal = (0..<count).first {
                Template.isJSONLiteral(self[$0, column]) && !self[$0, column].equalsIgnoringCase("null")
            }
            guard let literal else { return }
            try refuse("is text or empty, where row \(numbers[literal]) has a number, true or false. \(advice)") {
                !Template.isJSONLiteral($0)
            }
        }
    }

    /// Such as `12,5`, `$12.50`, `12%` and `12 kg`.
    private static func isFormattedNumber(_ cell: ArraySlice<UInt8>) -> Bool {
        guard cell.count < 40, cell.contains(where: \.isDigit) else { return false }
        let text = String(decoding: cell, as: UTF8.self)
        return text.wholeMatch(of: #/[-\d.,\s%\p{Sc}]+(\s\p{L}{1,3})?/#) != nil && text.contains(#/[,%\p{Sc}\p{L}]/#)
    }
}
