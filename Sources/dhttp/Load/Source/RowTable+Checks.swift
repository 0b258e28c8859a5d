import DirectHTTP

extension RowTable {
    /// Before the run, so that it does not end at its millionth request.
    func check(_ column: Int, for place: ValuePlace) throws(Failure) {
        func refusal(_ row: Int, _ problem: String) -> Failure {
            .cannotRead("Row \(numbers[row]) of --rows: its \(columns[column]) \(problem).")
        }
        for row in 0..<count {
            if let problem = place.problem(with: self[row, column]) { throw refusal(row, problem) }
        }
        guard place == .jsonValue else { return }
        let advice = "To send text, write \"{{\(columns[column])}}\" in quotes"
        // One row is enough: if others are plain numbers, the column is refused as a mixture.
        if Self.isFormattedNumber(self[0, column]) {
            throw refusal(
                0, "has a comma, a currency or a unit, and a number in JSON is written as 1234.5. \(advice)")
        }
        let literal = (0..<count).first {
            Template.isJSONLiteral(self[$0, column]) && !self[$0, column].equalsIgnoringCase("null")
        }
        guard let literal, let other = (0..<count).first(where: { !Template.isJSONLiteral(self[$0, column]) }) else {
            return
        }
        throw refusal(other, "is text or empty, where row \(numbers[literal]) has a number, true or false. \(advice)")
    }

    /// Such as `12,5`, `$12.50`, `12%` and `12 kg`.
    private static func isFormattedNumber(_ cell: ArraySlice<UInt8>) -> Bool {
        guard cell.count < 40, cell.contains(where: \.isDigit) else { return false }
        let text = String(decoding: cell, as: UTF8.self)
        return text.wholeMatch(of: #/[-\d.,\s%\p{Sc}]+(\s\p{L}{1,3})?/#) != nil && text.contains(#/[,%\p{Sc}\p{L}]/#)
    }
}
