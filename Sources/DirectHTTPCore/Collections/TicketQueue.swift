/// Values in the order of their tickets, any of which can leave in constant time.
package struct TicketQueue<Value> {
    /// Those that have left stay here until they reach an end or outnumber the rest.
    private var order: ArraySlice<Int> = []
    private var values: [Int: Value] = [:]

    package init() {}

    package var count: Int { values.count }
    package var oldest: Int? { order.first }
    package var newest: Int? { order.last }

    package mutating func append(_ value: Value, as ticket: Int) {
        order.append(ticket)
        values[ticket] = value
    }

    @discardableResult package mutating func remove(_ ticket: Int?) -> Value? {
        guard let ticket, let value = values.removeValue(forKey: ticket) else { return nil }
        while let first = order.first, values[first] == nil { order.removeFirst() }
        while let last = order.last, values[last] == nil { order.removeLast() }
        if order.endIndex > 2 * values.count + 64 { order = Array(order.filter { values[$0] != nil })[...] }
        return value
    }
}

extension TicketQueue: Sendable where Value: Sendable {}
