/* Polyfills that give the names of errors and signals, and their descriptions in English. */
#include "polyfill.h"

#include <locale.h>
#include <signal.h>

/* el6 does not know the last error. */
enum { HWPOISON = 133 };

#define E(name) [E##name] = "E" #name
static const char *const ERRORS[] = {
    [0] = "0", [HWPOISON] = "EHWPOISON",
    E(PERM), E(NOENT), E(SRCH), E(INTR), E(IO), E(NXIO), E(2BIG), E(NOEXEC), E(BADF), E(CHILD), E(AGAIN), E(NOMEM),
    E(ACCES), E(FAULT), E(NOTBLK), E(BUSY), E(EXIST), E(XDEV), E(NODEV), E(NOTDIR), E(ISDIR), E(INVAL), E(NFILE),
    E(MFILE), E(NOTTY), E(TXTBSY), E(FBIG), E(NOSPC), E(SPIPE), E(ROFS), E(MLINK), E(PIPE), E(DOM), E(RANGE),
    E(DEADLK), E(NAMETOOLONG), E(NOLCK), E(NOSYS), E(NOTEMPTY), E(LOOP), E(NOMSG), E(IDRM), E(CHRNG), E(L2NSYNC),
    E(L3HLT), E(L3RST), E(LNRNG), E(UNATCH), E(NOCSI), E(L2HLT), E(BADE), E(BADR), E(XFULL), E(NOANO), E(BADRQC),
    E(BADSLT), E(BFONT), E(NOSTR), E(NODATA), E(TIME), E(NOSR), E(NONET), E(NOPKG), E(REMOTE), E(NOLINK), E(ADV),
    E(SRMNT), E(COMM), E(PROTO), E(MULTIHOP), E(DOTDOT), E(BADMSG), E(OVERFLOW), E(NOTUNIQ), E(BADFD), E(REMCHG),
    E(LIBACC), E(LIBBAD), E(LIBSCN), E(LIBMAX), E(LIBEXEC), E(ILSEQ), E(RESTART), E(STRPIPE), E(USERS), E(NOTSOCK),
    E(DESTADDRREQ), E(MSGSIZE), E(PROTOTYPE), E(NOPROTOOPT), E(PROTONOSUPPORT), E(SOCKTNOSUPPORT), E(OPNOTSUPP),
    E(PFNOSUPPORT), E(AFNOSUPPORT), E(ADDRINUSE), E(ADDRNOTAVAIL), E(NETDOWN), E(NETUNREACH), E(NETRESET),
    E(CONNABORTED), E(CONNRESET), E(NOBUFS), E(ISCONN), E(NOTCONN), E(SHUTDOWN), E(TOOMANYREFS), E(TIMEDOUT),
    E(CONNREFUSED), E(HOSTDOWN), E(HOSTUNREACH), E(ALREADY), E(INPROGRESS), E(STALE), E(UCLEAN), E(NOTNAM), E(NAVAIL),
    E(ISNAM), E(REMOTEIO), E(DQUOT), E(NOMEDIUM), E(MEDIUMTYPE), E(CANCELED), E(NOKEY), E(KEYEXPIRED), E(KEYREVOKED),
    E(KEYREJECTED), E(OWNERDEAD), E(NOTRECOVERABLE), E(RFKILL)};

#define S(name) [SIG##name] = #name
static const char *const SIGNALS[] = {
    S(HUP), S(INT), S(QUIT), S(ILL), S(TRAP), S(ABRT), S(BUS), S(FPE), S(KILL), S(USR1), S(SEGV), S(USR2), S(PIPE),
    S(ALRM), S(TERM), S(STKFLT), S(CHLD), S(CONT), S(STOP), S(TSTP), S(TTIN), S(TTOU), S(URG), S(XCPU), S(XFSZ),
    S(VTALRM), S(PROF), S(WINCH), S(POLL), S(PWR), S(SYS)};

POLYFILL(const char *, strerrorname_np)(unsigned error) { return error < sizeof ERRORS / sizeof *ERRORS ? ERRORS[error] : NULL; }
POLYFILL(const char *, sigabbrev_np)(unsigned signal) { return signal < sizeof SIGNALS / sizeof *SIGNALS ? SIGNALS[signal] : NULL; }

/* For a number that glibc knows, and with no translation, `describe` returns a constant. The C locale is a constant too. */
static const char *in_english(char *(*describe)(int), int number) {
  locale_t before = uselocale(newlocale(LC_ALL_MASK, "C", NULL));
  const char *description = describe(number);
  uselocale(before);
  return description;
}

POLYFILL(const char *, strerrordesc_np)(int error) {
  if (error == HWPOISON) return "Memory page has hardware error";
  return retrofit_strerrorname_np(error) ? in_english(strerror, error) : NULL;
}

POLYFILL(const char *, sigdescr_np)(int signal) { return retrofit_sigabbrev_np(signal) ? in_english(strsignal, signal) : NULL; }
