(async () => {
  const address = location.origin + location.pathname + location.search;
  for (;;) {
    try {
      const poll = await fetch(address, {
        method: "HEAD",
        headers: { "X-Rouse-Poll": "1" },
        cache: "no-store",
        redirect: "manual",
      });
      if (poll.status < 500) break;
    } catch {
      // The network is away for a moment.
    }
    await new Promise((resume) => setTimeout(resume, 500));
  }
  location.reload();
})();
