import DirectHTTP

/// A line chart as inline SVG.
struct Chart {
    struct Line {
        let name: String
        /// Classes of the page's style sheet.
        let colour: String
        /// A nil `y` breaks the line.
        let points: [(x: Double, y: Double?)]
    }

    struct Mark {
        let value: Double
        let label: String
    }

    /// From zero to `width`.
    struct Axis {
        let width: Double
        let marks: [Mark]

        /// With marks at round values.
        static func linear(upTo width: Double, label: (Double) -> String) -> Axis {
            let width = max(width, 1e-6)
            return Axis(
                width: width,
                marks: ticks(upTo: width).filter { $0 <= width }.map {
                    Mark(value: $0, label: $0 == 0 ? "0" : label($0))
                })
        }
    }

    private static let (left, right, top, bottom) = (72.0, 930.0, 12.0, 232.0)

    let title: String
    let lines: [Line]
    let axis: Axis
    /// Whether values that lie far apart get a scale of powers of ten, so that a threshold shows below an overload.
    var allowsLogScale = false
    /// Horizontal.
    var limits: [Mark] = []
    /// Vertical.
    var places: [Mark] = []
    let label: (Double) -> String

    var html: String {
        let ticks = verticalTicks
        func x(_ value: Double) -> String { (Self.left + (Self.right - Self.left) * value / axis.width).fixed(1) }
        func y(_ value: Double) -> String {
            let step = ticks.dropLast().lastIndex { $0 <= value } ?? 0
            let height = Double(step) + max(0, value - ticks[step]) / (ticks[step + 1] - ticks[step])
            return (Self.bottom - (Self.bottom - Self.top) * height / Double(ticks.count - 1)).fixed(1)
        }
        // Of the many steps of a wide scale, only the powers of ten are drawn.
        let grid = ticks.enumerated().filter { ticks.count <= 10 || $0.offset.isMultiple(of: 3) }.map { _, tick in
            "<path class='grid' d='M\(Self.left) \(y(tick))H\(Self.right)'/>"
                + "<text x='\(Self.left - 8)' y='\(y(tick))' dy='4' text-anchor='end'>\(label(tick).html)</text>"
        }
        let marks = axis.marks.map {
            "<path class='grid' d='M\(x($0.value)) \(Self.top)V\(Self.bottom + 4)'/>"
                + "<text x='\(x($0.value))' y='\(Self.bottom + 20)' text-anchor='middle'>\($0.label.html)</text>"
        }
        let paths = lines.map { line in
            let pieces = line.points.split { $0.y == nil }.map { piece in
                // The empty last step makes a dot of a piece that has one point.
                "M" + piece.map { "\(x($0.x)) \(y($0.y ?? 0))" }.joined(separator: "L") + "h0"
            }
            return "<path class='line \(line.colour)' d='\(pieces.joined())'/>"
        }
        let across = limits.map {
            "<g class='rule bad'><path class='line dashed' d='M\(Self.left) \(y($0.value))H\(Self.right)'/>"
                + "<text x='\(Self.left + 6)' y='\(y($0.value))' dy='-5'>\($0.label.html)</text></g>"
        }
        let upright = places.enumerated().map { index, place in
            let side = place.value > axis.width * 0.7 ? "dx='-6' text-anchor='end'" : "dx='6'"
            return "<g class='rule'><path class='line dashed' d='M\(x(place.value)) \(Self.top)V\(Self.bottom)'/>"
                + "<text x='\(x(place.value))' y='\(Self.top + 14 * Double(index + 1))' \(side)>\(place.label.html)</text></g>"
        }
        let legend = lines.filter { !$0.name.isEmpty }.map {
            "<span><i class='\($0.colour)'></i>\($0.name.html)</span>"
        }
        let drawing = [grid, marks, paths.reversed(), across, upright].joined().joined()
        return """
            <section><h2>\(title.html)</h2><p class='legend'>\(legend.joined())</p>
            <svg viewBox='0 0 960 260' role='img' aria-label='\(title.html)'>\(drawing)</svg>
            </section>
            """
    }

    /// They are drawn evenly apart, and the scale is linear between two.
    private var verticalTicks: [Double] {
        let values = lines.flatMap(\.points).compactMap(\.y) + limits.map(\.value)
        let (low, high) = (max(1, values.min() ?? 0), max(5, values.max() ?? 0))
        guard allowsLogScale, high > 50 * low else { return Self.ticks(upTo: high * (limits.isEmpty ? 1 : 1.1)) }
        let steps = Self.roundNumbers(from: Self.powerOfTen(upTo: low))
        return Array(steps.prefix(steps.count { $0 < high * 1.1 } + 1))
    }

    /// Multiples of a round step, from zero to the first that reaches `limit`.
    private static func ticks(upTo limit: Double) -> [Double] {
        let limit = max(limit, 1e-3)
        let step = roundNumbers(from: powerOfTen(upTo: limit / 5)).first { $0 * 5 >= limit } ?? limit
        return (0...Int((limit / step).rounded(.up))).map { Double($0) * step }
    }

    /// 1, 2, 5, 10 and so on, times `power`.
    private static func roundNumbers(from power: Double) -> [Double] {
        sequence(first: power) { $0 * 10 }.prefix(20).flatMap { [$0, 2 * $0, 5 * $0] }
    }

    private static func powerOfTen(upTo limit: Double) -> Double { .powerOfTen(limit.decimalLogarithm.rounded(.down)) }
}
