export default function Page() {
  return <h1>{"open"}</h1>;
}
