/// A large value behind one reference, which is copied only when it is changed while shared.
///
/// Whatever a suspended task holds is cold when it resumes, so the size of that shows in the time of a request.
@dynamicMemberLookup @usableFromInline package struct CopyOnWrite<Value: Sendable>: Sendable {
    /// Unchecked: it is written only through a unique reference.
    @usableFromInline final class Storage: @unchecked Sendable {
        @usableFromInline var value: Value

        @inlinable init(_ value: Value) { self.value = value }
    }

    @usableFromInline var storage: Storage

    @inlinable package init(_ value: Value) { storage = Storage(value) }

    @inlinable package var value: Value {
        @inline(__always) _read { yield storage.value }
        @inline(__always) _modify {
            makeUnique()
            yield &storage.value
        }
    }

    /// Apart from the accessor, whose frame would be allocated if it had to hold a copy.
    @inlinable @inline(never) mutating func makeUnique() {
        if !isKnownUniquelyReferenced(&storage) { storage = Storage(storage.value) }
    }

    /// Reads one member. Through `value`, the compiler often copies them all first.
    @inlinable @inline(__always) package subscript<Member>(dynamicMember member: KeyPath<Value, Member>) -> Member {
        storage.value[keyPath: member]
    }

    /// Equal for two values if neither has been changed since one was copied from the other.
    @inlinable package var storageID: ObjectIdentifier { ObjectIdentifier(storage) }
}
