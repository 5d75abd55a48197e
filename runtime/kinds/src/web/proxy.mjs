// A SOCKS5 proxy keeps the browser from private networks, but for the server of `startUrl`.
const net = await import('node:net');
const { lookup } = await import('node:dns/promises');
const { once } = await import('node:events');
const blocked = new net.BlockList();
for (const [network, length] of privateNetworks) {
  blocked.addSubnet(network, length, `ipv${net.isIP(network)}`);
  if (net.isIPv4(network)) blocked.addSubnet(`64:ff9b::${network}`, 96 + length, 'ipv6');
}
const home = startUrl && new URL(startUrl);
let homeAddresses;

/** @type {(host: string, port: number) => Promise<{ address: string, family: number }[]>} */
async function allowedAddresses(host, port) {
  const resolve = () => lookup(/(^|\.)localhost\.?$/.test(host) ? 'localhost' : host, { all: true });
  const isHome = home?.hostname.replace(/[[\]]/g, '') === host && (home.port ? [+home.port] : [80, 443]).includes(port);
  if (isHome) return (homeAddresses ??= await resolve());
  return (await resolve()).filter(({ address, family }) => !blocked.check(address, `ipv${family}`));
}

const proxy = net.createServer(async (client) => {
  client.on('error', () => {});
  try {
    await once(client, 'data');
    client.write(Buffer.from([5, 0]));
    const [request] = await once(client, 'data');
    const port = request.readUInt16BE(request.length - 2);
    const addresses = await allowedAddresses(request.subarray(5, -2).toString(), port);
    if (addresses.length === 0) throw new Error('a private address');
    const checked = (_host, _options, give) => setImmediate(give, null, addresses);
    const server = net.connect({ host: 'checked', port, autoSelectFamily: true, lookup: checked });
    server.on('error', () => client.destroy());
    client.on('close', () => server.destroy());
    await once(server, 'connect');
    client.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
    client.pipe(server).pipe(client);
  } catch {
    client.destroy();
  }
});
await once(proxy.listen(0, '127.0.0.1').unref(), 'listening');
flags.push(`--proxy-server=socks5://127.0.0.1:${proxy.address().port}`);
