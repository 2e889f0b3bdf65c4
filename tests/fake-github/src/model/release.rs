//! Releases and their files.

use crate::clock::Time;

#[derive(Clone, Debug)]
pub struct Release {
    pub id: u64,
    pub tag: String,
    pub target: String,
    pub name: Option<String>,
    pub body: String,
    pub draft: bool,
    pub prerelease: bool,
    pub author: String,
    pub assets: Vec<Asset>,
    pub created_at: Time,
    pub published_at: Option<Time>,
}

#[derive(Clone, Debug)]
pub struct Asset {
    pub id: u64,
    pub name: String,
    pub label: Option<String>,
    pub content_type: String,
    pub content: Vec<u8>,
    pub uploader: String,
    pub created_at: Time,
}
