/// Seconds since 1970 by the wall clock, in which cookies and caches state their times.
package typealias UnixTime = Int

/// The three date formats of RFC 9110, section 5.6.7.
package enum HTTPDate {
    private static let weekdays = ["sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"]
    /// With the letters of `strftime`. Here `e` is a day of one digit, and `Z` is GMT.
    private static let formats = [
        "a, d b Y H:M:S Z", "A, d-b-y H:M:S Z", "a b d H:M:S Y", "a b  e H:M:S Y",
        // Not in the RFC, but servers send them: a day of one digit, and the second form with a whole year.
        "a, e b Y H:M:S Z", "A, d-b-Y H:M:S Z",
    ].map { Array($0.unicodeScalars) }

    package static func parse(_ text: String) -> UnixTime? {
        guard text.utf8.count < 48 else { return nil }
        let bytes = Array(text.asciiLowercased.utf8)
        for format in formats {
            if let date = read(bytes[...], as: format) { return date.year < 1601 ? nil : date.unixTime }
        }
        return nil
    }

    /// `strptime` forgives missing digits, extra spaces and trailing text, which a cache must not.
    private static func read(_ text: ArraySlice<UInt8>, as format: [Unicode.Scalar]) -> CalendarDate? {
        var rest = text
        var fits = true
        func take(_ count: Int) -> ArraySlice<UInt8> {
            fits = fits && rest.count >= count
            defer { rest = rest.dropFirst(count) }
            return rest.prefix(count)
        }
        func number(_ digits: Int) -> Int {
            let value = take(digits).decimalValue
            fits = fits && value != nil
            return value ?? 0
        }
        func name(among names: [String], length: Int = .max) -> Int {
            let index = names.firstIndex { rest.starts(with: $0.utf8.prefix(length)) }
            fits = fits && index != nil
            _ = take(index.map { min(length, names[$0].utf8.count) } ?? 0)
            return index ?? 0
        }
        var date = CalendarDate(year: 0, month: 0, day: 0, time: (0, 0, 0))
        for letter in format where fits {
            switch letter {
            case "a": _ = name(among: weekdays, length: 3)
            case "A": _ = name(among: weekdays)
            case "Z": _ = name(among: ["gmt"])
            case "b": date.month = name(among: CalendarDate.months) + 1
            case "d": date.day = number(2)
            case "e": date.day = number(1)
            case "Y": date.year = number(4)
            case "y": date.year = (number(2) + 31) % 100 + 1969
            case "H": date.time.hour = number(2)
            case "M": date.time.minute = number(2)
            case "S": date.time.second = number(2)
            default: fits = take(1).first == UInt8(ascii: letter)
            }
        }
        return fits && rest.isEmpty ? date : nil
    }
}

/// The forgiving reading of RFC 6265, section 5.1.1, which finds the parts in any order.
package enum CookieDate {
    package static func parse(_ text: ArraySlice<UInt8>) -> UnixTime? {
        func number(_ token: ArraySlice<UInt8>, digits: ClosedRange<Int>) -> Int? {
            let run = token.prefix(while: \.isDigit)
            return digits.contains(run.count) ? run.decimalValue : nil
        }
        var time: [Int]?
        var day: Int?
        var month: Int?
        var year: Int?
        for token in text.split(whereSeparator: { !($0.isLetter || $0.isDigit || ":" ~= $0 || $0 > 0x7E) }) {
            let clock = token.split(separator: UInt8(ascii: ":"), maxSplits: 2).compactMap { number($0, digits: 1...2) }
            if time == nil, clock.count == 3 {
                time = clock
            } else if day == nil, let value = number(token, digits: 1...2) {
                day = value
            } else if month == nil,
                let index = CalendarDate.months.firstIndex(where: token.prefix(3).equalsIgnoringCase)
            {
                month = index + 1
            } else if year == nil, let value = number(token, digits: 2...4) {
                year = value + (value < 70 ? 2000 : value < 100 ? 1900 : 0)
            }
        }
        guard let time, let day, let month, let year, year >= 1601 else { return nil }
        return CalendarDate(year: year, month: month, day: day, time: (time[0], time[1], time[2])).unixTime
    }
}

/// A Gregorian date and a time in UTC. Darwin's `timegm` knows no year before 1900.
package struct CalendarDate {
    static let months = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]

    var year: Int
    var month: Int
    var day: Int
    var time: (hour: Int, minute: Int, second: Int)

    /// No part is negative, and the year has at most four digits.
    package init(year: Int, month: Int, day: Int, time: (hour: Int, minute: Int, second: Int)) {
        (self.year, self.month, self.day, self.time) = (year, month, day, time)
    }

    /// Nil for a day or time that does not exist. A leap second is the start of the next minute.
    package var unixTime: UnixTime? {
        let isLeap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)
        let lengths = [31, isLeap ? 29 : 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]
        guard (1...12).contains(month), (1...lengths[month - 1]).contains(day), time.hour < 24, time.minute < 60,
            time.second <= 60
        else { return nil }
        func days(before year: Int) -> Int { year * 365 + (year + 3) / 4 - (year + 99) / 100 + (year + 399) / 400 }
        let count = days(before: year) - days(before: 1970) + lengths[..<(month - 1)].reduce(0, +) + day - 1
        return ((count * 24 + time.hour) * 60 + time.minute) * 60 + time.second
    }
}
