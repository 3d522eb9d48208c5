use axum::{routing::get, Router};

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let address = format!("0.0.0.0:{}", std::env::var("PORT").unwrap());
    let listener = tokio::net::TcpListener::bind(address).await.unwrap();
    let router = Router::new().route("/", get(|| async { "open" }));
    axum::serve(listener, router).await.unwrap();
}
