import DirectHTTP
import Testing

@Suite(.takesTurns) struct HTTPDateTests {
    @Test(arguments: [
        "Sun, 06 Nov 1994 08:49:37 GMT", "Sunday, 06-Nov-94 08:49:37 GMT", "Sun Nov  6 08:49:37 1994",
        "SUN, 06 nov 1994 08:49:37 gMT", "Sun, 6 Nov 1994 08:49:37 GMT", "Sunday, 06-Nov-1994 08:49:37 GMT",
        "Mon, 06 Nov 1994 08:49:37 GMT",
    ])
    func eachFormatIsRead(text: String) {
        #expect(HTTPDate.parse(text) == 784_111_777)
    }

    @Test(arguments: [
        "", "0", "Sun, 06 Nov 1994 08:49:37 UTC", "Sun, 06 Nov 94 08:49:37 GMT", "Sun, 06  Nov 1994 08:49:37 GMT",
        "Sun, 06 Nov 1994 8:49:37 GMT", "Sun, 31 Nov 1994 08:49:37 GMT", "Sun, 06 Nov 1994 08:49:61 GMT",
        "Sun, 06 Nov 1994 08:49:37 GMT+1", "Sun, 06 Nov 1994 08:49:37 GMT\0", "Sun, 06 Nov 1600 08:49:37 GMT",
    ])
    func aMalformedDateIsRefused(text: String) {
        #expect(HTTPDate.parse(text) == nil)
    }

    @Test func datesOfAllCenturiesAreReadAsTheCLibraryPrintsThem() {
        for time in stride(from: -11_644_473_600, to: 253_402_300_800, by: 40_000_003) {
            #expect(HTTPDate.parse(HTTPDate.text(of: time)) == time)
        }
    }

    @Test(arguments: [("69", -31_536_000), ("68", 3_092_601_600), ("00", 946_684_800)])
    func aYearOfTwoDigitsIsNearOurOwn(year: String, time: Int) {
        #expect(HTTPDate.parse("Sunday, 01-Jan-\(year) 00:00:00 GMT") == time)
    }

    @Test func aLeapSecondIsTheStartOfTheNextDay() {
        #expect(HTTPDate.parse("Sat, 31 Dec 2016 23:59:60 GMT") == 1_483_228_800)
    }

    @Test(arguments: ["29 Feb 2100 00:00:00", "0 Jan 2030 00:00:00", "1 Jan 2030 24:00:00", "1 Jan 2030 00:60:00"])
    func aCookieDateThatDoesNotExistIsRefused(text: String) {
        #expect(CookieDate.parse(text.bytes[...]) == nil)
    }
}
