// Package connectortest is the suite that every connector must pass against a real database, and
// a catalogue of each engine's types. A package that calls Run needs testdb.Main as its TestMain.
package connectortest

import (
	"testing"
	"time"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/testdb"
)

// Subject is the connector under test.
type Subject struct {
	Engine testdb.Engine
	Open   func(url string, timeout time.Duration) (connector.Connector, error)
}

// cases each get a database of their own.
var cases = map[string]func(*rig){
	"types/read and written":  testTypesReadAndWritten,
	"types/of other engines":  testForeignTypes,
	"keys/read and written":   testKeysReadAndWritten,
	"keys/exact":              testExactKeys,
	"keys/second unique":      testSecondUniqueKey,
	"names/read and written":  testOddNames,
	"describe/tables":         testDescribe,
	"describe/references":     testReferences,
	"describe/version":        testVersion,
	"read/ranges":             testRanges,
	"read/keys by choice":     testChosenKey,
	"write/actions":           testActions,
	"write/many rows":         testManyRows,
	"write/guard":             testGuard,
	"write/try":               testTry,
	"write/deferred":          testDeferredConstraints,
	"write/sift":              testSift,
	"write/keys":              testTxKeys,
	"write/finish":            testFinish,
	"write/alter":             testAlter,
	"errors/records":          testRecordErrors,
	"errors/setup":            testSetupErrors,
	"ledger/marks":            testLedgerMarks,
	"ledger/fencing":          testLedgerFencing,
	"ledger/peek":             testPeek,
	"ledger/release":          testLedgerRelease,
	"access/wrong password":   testWrongPassword,
	"access/privileges":       testPrivileges,
	"access/tls":              testTLS,
	"access/outage":           testOutage,
	"access/no ledger rights": testNoLedger,
}

// captureCases run once for each Method.
var captureCases = map[string]func(*rig, connector.Method){
	"types":              testTypesCaptured,
	"keys":               testKeysCaptured,
	"names":              testOddNamesCaptured,
	"operations":         testOperations,
	"case of a key":      testKeyCaseChange,
	"truncate":           testTruncate,
	"cascades":           testCascades,
	"late commit":        testLateCommit,
	"whole transactions": testWholeTransactions,
	"large transaction":  testLargeTransaction,
	"resume":             testResume,
	"gaps":               testGaps,
	"gap while running":  testGapWhileRunning,
	"silence":            testSilence,
	"alter":              testUnrelatedAlters,
	"application's user": testApplicationUser,
	"ordinary user":      testCaptureAsOrdinaryUser,
	"inspect and remove": testInspectAndRemove,
	"tables come and go": testTablesComeAndGo,
	"views are refused":  testViewRefused,
	"older position":     testOlderPosition,
}

// Run runs the suite as parallel subtests. It skips only what needs a role that the connector
// does not implement, or something that its engine is declared to lack.
func Run(t *testing.T, subject Subject) {
	run := func(name string, test func(*rig)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newRig(t, subject))
		})
	}
	for name, test := range cases {
		run(name, test)
	}
	if source, ok := newRig(t, subject).conn.(connector.Capturable); ok {
		for _, method := range source.Methods() {
			for name, test := range captureCases {
				run("capture by "+string(method)+"/"+name, func(r *rig) { test(r, method) })
			}
		}
	}
}
