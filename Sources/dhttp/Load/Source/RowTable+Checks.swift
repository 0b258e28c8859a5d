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
        func refuse(_ problem: String, where isBad: (ArraySlice<UInt8>) -> Bool) throws(Failure) {
            guard let row = (0..<count).first(where: { isBad(self[$0, column]) }) else { return }
            throw .cannotRead("Row \(numbers[row]) of --rows: its \(columns[column]) \(problem).")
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
            try refuse("has a comma, and a number in JSON is written as 1234.5. \(advice)") {
                $0.contains(UInt8(ascii: ",")) && $0.contains(where: \.isDigit)
                    && $0.allSatisfy { $0.isDigit || $0.isOne(of: "-,. ") || $0 >= 0x80 }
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
}
