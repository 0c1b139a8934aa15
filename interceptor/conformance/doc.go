// Package conformance is one test suite for the whole data plane, written from
// RFC 9110, 9112 and 9113. It talks to a real engine over loopback sockets.
//
// Most tests run in every mode: with the relay on and off, with the app awake
// and asleep, and under TLS. Where bytes matter, a test plays both the client
// and the backend itself, with a parser that shares nothing with rouse's.
package conformance
