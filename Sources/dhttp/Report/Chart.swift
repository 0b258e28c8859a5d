import DirectHTTP
import Glibc

/// A line chart as inline SVG.
struct Chart {
    struct Line {
        let name: String
        /// A class of the page's style sheet.
        let colour: String
        /// A nil `y` breaks the line.
        let points: [(x: Double, y: Double?)]
    }

    private static let (left, right, top, bottom) = (72.0, 930.0, 12.0, 232.0)

    let title: String
    let lines: [Line]
    let width: Double
    let marks: [(x: Double, label: String)]
    let label: (Double) -> String

    /// Multiples of a round step, from zero to the first that reaches `limit`.
    static func ticks(upTo limit: Double) -> [Double] {
        let limit = max(limit, 1e-3)
        let power = pow(10, log10(limit / 5).rounded(.down))
        let step = [1, 2, 5].map { $0 * power }.first { $0 * 5 >= limit } ?? 10 * power
        return (0...Int((limit / step).rounded(.up))).map { Double($0) * step }
    }

    var html: String {
        let ticks = Self.ticks(upTo: max(5, lines.flatMap(\.points).compactMap(\.y).max() ?? 0))
        func x(_ value: Double) -> String { (Self.left + (Self.right - Self.left) * value / width).fixed(1) }
        func y(_ value: Double) -> String {
            (Self.bottom - (Self.bottom - Self.top) * value / ticks[ticks.count - 1]).fixed(1)
        }
        let grid = ticks.map {
            "<path class='grid' d='M\(Self.left) \(y($0))H\(Self.right)'/>"
                + "<text x='\(Self.left - 8)' y='\(y($0))' dy='4' text-anchor='end'>\(label($0).html)</text>"
        }
        let axis = marks.map {
            "<path class='grid' d='M\(x($0.x)) \(Self.top)V\(Self.bottom + 4)'/>"
                + "<text x='\(x($0.x))' y='\(Self.bottom + 20)' text-anchor='middle'>\($0.label.html)</text>"
        }
        let paths = lines.map { line in
            let pieces = line.points.split { $0.y == nil }.map { piece in
                // The empty last step makes a dot of a piece that has one point.
                "M" + piece.map { "\(x($0.x)) \(y($0.y ?? 0))" }.joined(separator: "L") + "h0"
            }
            return "<path class='line \(line.colour)' d='\(pieces.joined())'/>"
        }
        let legend = lines.map { "<span><i class='\($0.colour)'></i>\($0.name.html)</span>" }
        return """
            <section><h2>\(title.html)</h2><p class='legend'>\(legend.joined())</p>
            <svg viewBox='0 0 960 260' role='img' aria-label='\(title.html)'>\((grid + axis + paths.reversed()).joined())</svg>
            </section>
            """
    }
}

extension String {
    /// Safe as an element's text and as a quoted attribute.
    var html: String {
        // By scalar: a combining mark after a bracket would hide it from a search by character.
        printable.unicodeScalars.map { "&<>\"'".unicodeScalars.contains($0) ? "&#\($0.value);" : String($0) }
            .joined()
    }
}
